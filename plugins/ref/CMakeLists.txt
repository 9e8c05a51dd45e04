tg_add_plugin(ref arithmetic.cpp interpreter.cpp plugin.cpp target.cpp)
