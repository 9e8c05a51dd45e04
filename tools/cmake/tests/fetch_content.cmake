# An application builds tg as a part of itself, from a repository that holds this working tree.
cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/trainer.cmake)

set(git git --git-dir=${work}/tg.git -c user.name=tg -c user.email=tg@example.com -c commit.gpgsign=false)
expect(SUCCESS "" ${git} init --bare --initial-branch=main)
expect(SUCCESS "" ${git} --work-tree=${SOURCE} -C ${SOURCE} add --all)
expect(SUCCESS "" ${git} --work-tree=${SOURCE} commit --message "The working tree")

expect_training(fetched ${work}/fetched -DTG_FROM=file://${work}/tg.git -DCMAKE_UNITY_BUILD=ON)
file(STRINGS ${work}/fetched/CMakeCache.txt imposed REGEX "^(CMAKE_BUILD_TYPE:STRING=.|CPACK_|TG_BUILD_TOOLS:BOOL=ON)")
if(imposed)
  message(FATAL_ERROR "tg should leave the application's build alone, but set ${imposed}")
endif()
file(REMOVE_RECURSE ${work})
