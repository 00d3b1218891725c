/* `xctop --doctor`: tries every source on this machine, and prints a verdict on each. */
#pragma once

#include "collectors/request.h"

/* Returns the exit status. request->capture_folder is where to save the raw inputs, or NULL. */
int doctor_run(const struct request *request, bool as_json);
