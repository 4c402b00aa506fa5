sources = files(
  'checkout_merge.c',
  'decisions.c',
  'file_plan.c',
  'file_staging.c',
  'intake.c',
  'lasting.c',
  'ref_merge.c',
  'repository_merge.c',
  'sides.c',
  'workbench.c',
  'working_files.c',
)
