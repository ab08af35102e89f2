ibemu_test(cm SOURCES ../fabric/rig.cpp cm_test.cpp USES ibemu::cm)
