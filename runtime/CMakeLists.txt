target_sources(shoal PRIVATE catalogue.cpp op_call.cpp)
