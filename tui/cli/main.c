#include "tui/cli/xctop.h"

int main(int argc, char **argv)
{
    return xctop_main(argc, argv, os_xnu());
}
