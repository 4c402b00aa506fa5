sources = files(
  'evidence.c',
  'finding.c',
  'judge.c',
  'match.c',
  'report.c',
  'report_print.c',
  'requirements.c',
  'squash.c',
)
