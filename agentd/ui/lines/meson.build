sources = files(
  'client.c',
  'escape_filter.c',
  'escape_rules.c',
  'feed.c',
  'meter.c',
  'prompt.c',
  'pump.c',
  'query.c',
  'request.c',
  'terminal.c',
)
