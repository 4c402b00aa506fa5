agentd_sources += files()
