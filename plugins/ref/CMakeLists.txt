tg_add_plugin(ref arithmetic.cpp groups.cpp interpreter.cpp memory.cpp plugin.cpp races.cpp
              structured.cpp target.cpp traffic.cpp)
