common_sources += files(
  'change_id.c',
  'commit.c',
  'commit_range.c',
  'git.c',
  'git_reader.c',
  'notes.c',
  'session_id.c',
  'tree_links.c',
)
