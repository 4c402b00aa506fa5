sources = files(
  'log_key.c',
  'log_reader.c',
  'log_writer.c',
)
