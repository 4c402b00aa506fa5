sources = files(
  'commit_signing.c',
  'countersign.c',
  'pending_ceilings.c',
  'recorder.c',
  'seal_ledger.c',
  'session_requests.c',
  'unsealed.c',
)
