gingham_tests(gingham_api)
