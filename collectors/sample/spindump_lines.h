/* The kinds of line in spindump's text. Each parser cuts its line into strings. */
#pragma once

#include "collectors/sample/lines.h"

/* These return false if the line, without its indent, is of another kind. */

/* "Steps:  101 (10ms sampling interval)" */
bool spindump_steps(const char *text, uint32_t *steps, int64_t *interval_ns);

/* "Process:  NAME [7]". It sets the name and the pid. */
bool spindump_process(char *text, struct title_line *title);

/* "Thread 0x1f  DispatchQueue "QUEUE"(1)  Thread name "NAME"  101 samples (1-101) ..." */
bool spindump_thread(char *text, struct thread *thread, uint32_t *count);

/* "*12  NAME + 8 (FILE:LINE in IMAGE + 4104) [0x1000] (NOTE)", in the process `pid`. */
bool spindump_frame(char *text, int pid, struct frame_text *frame, uint32_t *count);
