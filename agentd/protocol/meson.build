sources = files(
  'commit_message.c',
  'recorder_link.c',
  'session_info.c',
  'start_request.c',
)
