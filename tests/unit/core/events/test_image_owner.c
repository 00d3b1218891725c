#include "tests/unit/support/support.h"

static enum code_owner owner(const char *name, const char *path)
{
    return image_owner(&(struct image){.name = name, .path = path});
}

static void a_name_tells_where_there_is_no_path(void **state)
{
    (void)state;
    assert_int_equal(owner("libsystem_platform.dylib", NULL), CODE_SYSTEM);
    assert_int_equal(owner("dyld", NULL), CODE_SYSTEM);
    assert_int_equal(owner("WebKit", NULL), CODE_SYSTEM);
    assert_int_equal(owner("UIKitCore", "/Volumes/VOLUME/*/UIKitCore.framework/UIKitCore"),
                     CODE_SYSTEM);
    static const char *const own[] = {"Kiln", "Core", "Kit", "CoreKiln", "Metal MetalKit", ""};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        assert_int_equal(owner(own[i], NULL), CODE_OWN);
}

static void a_path_outweighs_the_name(void **state)
{
    (void)state;
    assert_int_equal(owner("WebKit", "/src/build/WebKit.framework/WebKit"), CODE_OWN);
    assert_int_equal(owner("Network", "/Users/*/Kiln.app/Frameworks/Network.framework/Network"),
                     CODE_OWN);
    assert_int_equal(owner("Rare", "/System/Library/PrivateFrameworks/Rare.framework/Rare"),
                     CODE_SYSTEM);
    assert_int_equal(owner("kernel", "/System/Library/Kernels/kernel"), CODE_KERNEL);
}

static void a_simulator_has_a_system_and_apps(void **state)
{
    (void)state;
    assert_int_equal(owner("Rare", "/Library/Developer/CoreSimulator/Volumes/iOS_23A/iOS "
                                   "26.0.simruntime/*/Rare.framework/Rare"),
                     CODE_SYSTEM);
    assert_int_equal(owner("Kiln", "/Users/a/Library/Developer/CoreSimulator/Devices/1/data/"
                                   "Containers/Bundle/Application/2/Kiln.app/Kiln"),
                     CODE_OWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_tells_where_there_is_no_path),
        cmocka_unit_test(a_path_outweighs_the_name),
        cmocka_unit_test(a_simulator_has_a_system_and_apps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
