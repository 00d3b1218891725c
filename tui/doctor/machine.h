/* What the doctor can say of a machine without sampling it. */
#pragma once

#include "collectors/request.h"
#include "tui/doctor/findings.h"

/* The findings on which xctrace depends. */
#define CHECK_XCODE "xcode"
#define CHECK_DEVELOPER_MODE "developer mode"

/* The system, chip, Xcode, rights, developer mode, ktrace owner and terminal. */
void machine_examine(const struct request *request, struct findings *findings);
