common_sources += files(
  'change_id.c',
  'commit.c',
)
