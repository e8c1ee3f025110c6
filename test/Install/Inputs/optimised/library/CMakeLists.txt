find_package(Chainfold REQUIRED)
add_library(bias STATIC bias.c)
target_link_libraries(bias PRIVATE Chainfold::Plugin)
