gingham_tests(gingham_ir)
