tg_add_plugin(ref arithmetic.cpp groups.cpp interpreter.cpp plugin.cpp structured.cpp target.cpp)
