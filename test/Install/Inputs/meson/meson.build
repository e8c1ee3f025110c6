project('user', 'c', default_options: ['buildtype=release', 'werror=true'])
flags = ['-ffast-math', '-fenable-matrix', '-Rpass=chainfold']
foreach name : ['chainfold', 'chainfold-reorder']
  executable(name, '../chain.c', c_args: flags, dependencies: dependency(name))
endforeach
