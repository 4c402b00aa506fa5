sources = files(
  'client.c',
  'dialogue.c',
  'escape_filter.c',
  'escape_rules.c',
  'feed.c',
  'feed_event.c',
  'meter.c',
  'prompt.c',
  'pump.c',
  'request.c',
  'terminal.c',
  'workspace_options.c',
)
