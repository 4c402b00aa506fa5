sources = files(
  'cache_sync.c',
  'repository_cache.c',
  'server_keys.c',
)
