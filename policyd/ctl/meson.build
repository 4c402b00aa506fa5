ctl_sources += files(
  'attestation.c',
  'devices.c',
  'draft.c',
  'init.c',
  'invite.c',
  'listing.c',
  'mirror.c',
  'profile.c',
  'publish.c',
  'root.c',
  'sessions.c',
  'verify.c',
)
