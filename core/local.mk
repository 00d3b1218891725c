libxctop_a_SOURCES += \
	%D%/alloc.c %D%/alloc.h \
	%D%/annotation.c %D%/annotation.h \
	%D%/annotation_assembly.c \
	%D%/annotation_parts.h \
	%D%/annotation_source.c \
	%D%/arena.c %D%/arena.h \
	%D%/batch.c %D%/batch.h \
	%D%/branches.c %D%/branches.h \
	%D%/buffer.c %D%/buffer.h \
	%D%/calltree.c %D%/calltree.h \
	%D%/catalog.c %D%/catalog.h \
	%D%/clock.h \
	%D%/compact.c %D%/compact.h \
	%D%/compare.c %D%/compare.h \
	%D%/coverage.c %D%/coverage.h \
	%D%/error.c %D%/error.h \
	%D%/event.h \
	%D%/explain.c %D%/explain.h \
	%D%/explain_text.c \
	%D%/explainer.c %D%/explainer.h \
	%D%/flame.c %D%/flame.h \
	%D%/frame_summary.c %D%/frame_summary.h \
	%D%/hash.h \
	%D%/history.c %D%/history.h \
	%D%/interner.c %D%/interner.h \
	%D%/label.c %D%/label.h \
	%D%/ledger.c %D%/ledger.h \
	%D%/lens.c %D%/lens.h \
	%D%/listing.c %D%/listing.h \
	%D%/map.c %D%/map.h \
	%D%/markers.c %D%/markers.h \
	%D%/profile.c %D%/profile.h \
	%D%/reader.h \
	%D%/readings.c %D%/readings.h \
	%D%/relatives.c %D%/relatives.h \
	%D%/replay.c \
	%D%/run.c %D%/run.h \
	%D%/runners.c %D%/runners.h \
	%D%/sample_log.c %D%/sample_log.h \
	%D%/series.c %D%/series.h \
	%D%/shorten.c %D%/shorten.h \
	%D%/spots.c %D%/spots.h \
	%D%/table.c %D%/table.h \
	%D%/text.c %D%/text.h \
	%D%/transcript.c %D%/transcript.h \
	%D%/trend.c %D%/trend.h

UNIT_TESTS += \
	tests/unit/test_annotation \
	tests/unit/test_base \
	tests/unit/test_calltree \
	tests/unit/test_compare \
	tests/unit/test_explain \
	tests/unit/test_history \
	tests/unit/test_lens \
	tests/unit/test_readings \
	tests/unit/test_shorten \
	tests/unit/test_table
