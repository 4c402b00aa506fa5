common_sources += files(
  'ceilings.c',
  'client.c',
  'compare.c',
  'document.c',
  'enrolment.c',
  'metadata.c',
  'pins.c',
  'repository.c',
  'roots.c',
  'setup_code.c',
)
