#include "stacks/unread_runtimes.h"

#include <string.h>

#define NODE_ADVICE "start it with --perf-basic-prof --interpreted-frames-native-stack"

static const struct unread_runtime runtimes[] = {
    {"v8::internal::Execution::Call", "Node.js", NODE_ADVICE},
    {"v8::Function::Call", "Node.js", NODE_ADVICE},
    {"Builtins_InterpreterEntryTrampoline", "Node.js", NODE_ADVICE, true},
    {"Builtin:InterpreterEntryTrampoline", "Node.js", NODE_ADVICE, true},
    {"coreclr_execute_assembly", ".NET", "set DOTNET_PerfMapEnabled=1"},
    {"CallDescrWorker", ".NET", "set DOTNET_PerfMapEnabled=1"},
    {"Perl_runops_", "Perl"},
    {"rb_vm_exec", "Ruby"},
    {"ruby_run_node", "Ruby"},
    {"execute_ex", "PHP"},
    {"lua_pcall", "Lua"},
    {"lua_resume", "Lua"},
    {"Rf_eval", "R"},
    {"TclNRRunCallbacks", "Tcl"},
    {"pypy_main_startup", "PyPy"},
    {"bytecodeLoopCompressed", "OpenJ9"},
    {"bytecodeLoopFull", "OpenJ9"},
};

/* "execute_ex" is not the start of "execute_extension". */
static bool is_called(const char *function, const char *start)
{
    size_t length = strlen(start);

    return *function == *start && !strncmp(function, start, length) &&
           (start[length - 1] == '_' || !function[length] || strchr("(.k", function[length]));
}

const struct unread_runtime *unread_runtime__of(const char *function)
{
    for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
        if (is_called(function, runtimes[i].function))
            return &runtimes[i];
    return NULL;
}
