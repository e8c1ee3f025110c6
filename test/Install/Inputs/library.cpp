#include <chainfold.h>
#include <cstdlib>

int main(int argc, char **) { return std::abs(argc - 1); }
