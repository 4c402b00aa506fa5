sources = files(
  'device_key.c',
  'enroll.c',
  'fleet.c',
  'fleet_internals.c',
  'invite_file.c',
  'log_delivery.c',
  'log_uploader.c',
  'mirror.c',
  'receipts.c',
  'release_sync.c',
  'seal_uploader.c',
  'spool_repair.c',
)
