# Each directory has the name of the source directory that it tests.
cmocka = dependency('cmocka', required: false)
if not cmocka.found()
  subdir_done()
endif

unit_tests = {
  'builtin_agent_test': [files('agent/builtin_agent_test.c'), agentd],
  'apply_test': [files('apply/apply_test.c'), agentd],
  'base_test': [files('base/base_test.c'), common],
  'json_test': [files('base/json_test.c'), common],
  'parallel_test': [files('base/parallel_test.c'), common],
  'log_test': [files('evidence/log_test.c'), common],
  'seal_test': [files('evidence/seal_test.c'), common],
  'gate_test': [files('gate/gate_test.c'), agentd],
  'history_test': [files('history/history_test.c'), agentd],
  'http_test': [files('http/http_test.c'), common],
  'conversation_test': [files('model/conversation_test.c'), agentd],
  'model_choice_test': [files('model/model_choice_test.c'), agentd],
  'response_filter_test': [files('model/response_filter_test.c'), agentd],
  'stream_test': [files('model/stream_test.c', 'model/recordings.c'), agentd],
  'http_proxy_test': [files('net/http_proxy_test.c'), agentd],
  'relay_test': [files('net/relay_test.c'), agentd],
  'credential_filter_test': [files('plan/credential_filter_test.c'), agentd],
  'diff_test': [files('policy/diff_test.c', 'policy/naive.c'), common],
  'fold_test': [files('policy/fold_test.c'), common],
  'layer_test': [files('policy/layer_test.c'), common],
  'names_test': [files('policy/names_test.c'), common],
  'property_test': [files('policy/property_test.c', 'policy/naive.c'), common],
  'recorder_test': [files('recorder/recorder_test.c'), agentd],
  'cgroup_test': [files('sandbox/cgroup_test.c'), sandbox],
  'confine_self_test': [files('sandbox/confine_self_test.c'), sandbox],
  'pause_test': [files('sandbox/pause_test.c'), sandbox],
  'syscalls_test': [files('sandbox/syscalls_test.c'), sandbox],
  'config_test': [files('state/config_test.c'), agentd],
  'merkle_test': [files('tlog/merkle_test.c'), common],
  'tuf_test': [files('tuf/tuf_test.c'), common],
  'escape_filter_test': [files('ui/escape_filter_test.c'), agentd],
  'screen_test': [files('ui/screen_test.c'), agentd],
  'workspace_test': [files('workspace/workspace_test.c'), agentd],
  'zon_test': [files('zon/zon_test.c'), common],
}

unit_programs = []
foreach name, parts : unit_tests
  sources = [parts[0], 'main.c']
  program = executable(name, sources, dependencies: [cmocka, parts[1]], build_by_default: false)
  unit_programs += program
  test(name, program, timeout: 120)
endforeach
alias_target('unit-tests', unit_programs)
