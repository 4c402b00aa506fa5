ctl_sources += files(
  'demands.c',
  'evidence.c',
  'finding.c',
  'judge.c',
  'match.c',
  'originals.c',
  'report.c',
  'report_print.c',
)
