libxctop_a_SOURCES += \
	%D%/call_changes.c %D%/call_changes.h \
	%D%/compact.c %D%/compact.h \
	%D%/compare.c %D%/compare.h \
	%D%/coverage.c %D%/coverage.h \
	%D%/current_states.c %D%/current_states.h \
	%D%/frame_times.c %D%/frame_times.h \
	%D%/growth_limit.c %D%/growth_limit.h \
	%D%/history.c %D%/history.h \
	%D%/interval_log.c %D%/interval_log.h \
	%D%/marker_merge.c %D%/marker_merge.h \
	%D%/markers.c %D%/markers.h \
	%D%/process_table.c %D%/process_table.h \
	%D%/process_tree.c \
	%D%/processes.c %D%/processes.h \
	%D%/query.c \
	%D%/readings.c %D%/readings.h \
	%D%/replay.c \
	%D%/run.c %D%/run.h \
	%D%/sample_log.c %D%/sample_log.h \
	%D%/series.c %D%/series.h \
	%D%/store.h \
	%D%/time_selection.c %D%/time_selection.h \
	%D%/totals.c %D%/totals.h \
	%D%/totals_copier.c %D%/totals_copier.h

UNIT_TESTS += \
	tests/unit/core/run/test_compare \
	tests/unit/core/run/test_history \
	tests/unit/core/run/test_intervals \
	tests/unit/core/run/test_processes \
	tests/unit/core/run/test_readings \
	tests/unit/core/run/test_replay \
	tests/unit/core/run/test_time_selection
