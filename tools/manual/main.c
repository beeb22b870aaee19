/* Runs during the build, and is not installed. */
#include <stdlib.h>

#include "manual.h"

static void print_command_names(void)
{
    for (size_t i = 0; commands[i]; i++)
        puts(commands[i]->name);
}

static bool print(const char *what)
{
    static const struct {
        const char *name;
        void (*print)(void);
    } wholes[] = {
        {"commands", print_command_names},
        {"faro", print_overview_page},
        {"bash", print_bash_tables},
        {"zsh", print_zsh_completion},
    };
    for (size_t i = 0; i < COUNT_OF(wholes); i++) {
        if (strcmp(what, wholes[i].name) == 0) {
            wholes[i].print();
            return true;
        }
    }
    for (size_t i = 0; commands[i]; i++) {
        if (strcmp(what, commands[i]->name) == 0) {
            print_command_page(commands[i]);
            return true;
        }
    }
    return false;
}

int main(int count, char **arguments)
{
    if (count != 2 || !print(arguments[1])) {
        fputs("Usage: faro-manual commands|faro|COMMAND|bash|zsh\n", stderr);
        return EXIT_FAILURE;
    }
    if (fflush(stdout) || ferror(stdout)) {
        perror("faro-manual: cannot write standard output");
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
