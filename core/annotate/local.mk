libxctop_a_SOURCES += \
	%D%/annotation.c %D%/annotation.h \
	%D%/annotation_assembly.c \
	%D%/annotation_parts.h \
	%D%/annotation_source.c \
	%D%/digest.c %D%/digest.h \
	%D%/hits.c %D%/hits.h \
	%D%/listing.c %D%/listing.h

UNIT_TESTS += tests/unit/core/annotate/test_annotation
