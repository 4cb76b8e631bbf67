# A project of its own, which builds against an installed Tenon.
cmake_minimum_required(VERSION 3.25)
project(TenonExamplePlugin LANGUAGES C)

find_package(Tenon REQUIRED)
tenon_add_plugin(example example.c)
