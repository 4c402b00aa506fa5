sources = files(
  'ceiling.c',
  'history.c',
  'overview.c',
  'release.c',
  'session.c',
  'sign_in.c',
  'site.c',
)
subdir('web')
