#pragma once

/* Prints "xctop: " and the text to standard error. Of its control characters only newlines stay. */
void message_print(const char *text);
