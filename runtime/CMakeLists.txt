target_sources(shoal PRIVATE catalogue.cpp)
