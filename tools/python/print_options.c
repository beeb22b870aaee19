/*
 * Prints faro/_options.py from the tables of options: each job's keywords, with their types and
 * their help. Runs during the build, and is not installed.
 */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "jobs/job_types.h"

/* The first two only let GNU sort's command lines run, and the third is header=False. */
static const char *const command_only[] = {"batch-size", "compress-program", "no-header", NULL};
/* Dataset.read() runs the cat job. A dataset describes its own records, and nothing is written. */
static const char *const read_keywords[] = {"partitions", "select",   "output-format",
                                            "memory",     "parallel", "temporary-directory",
                                            "io",         "direct",   NULL};

/* One of the types in faro/_values.py, which also tells how a value becomes the option's text. */
static const char *type_of(const struct option_spec *option)
{
    const char *argument = option->argument;
    if (!option_needs_argument(option))
        return argument ? "FlagOrText" : "Flag";
    if (strstr(argument, ",..."))
        return strncmp(argument, "COL", 3) == 0 ? "Columns" : "Joined";
    if (strcmp(argument, "COLS") == 0)
        return "Columns";
    if (option->set == option_texts || strchr(argument, '=') || strcmp(argument, "COL") == 0 ||
        strncmp(argument, "POS", 3) == 0)
        return "Repeated";
    if (strcmp(argument, "SIZE") == 0)
        return "Size";
    return strcmp(argument, "N") == 0 ? "Count" : "Value";
}

static void print_keyword(const char *name)
{
    for (; *name; name++)
        putchar(*name == '-' ? '_' : *name);
}

static void print_string(const char *text)
{
    putchar('"');
    for (; *text; text++)
        printf(*text == '"' || *text == '\\' ? "\\%c" : "%c", *text);
    putchar('"');
}

static void print_hint(const struct option_spec *option)
{
    /* Functions name these themselves: `output` decides the return type, and read() has a range. */
    if (strcmp(option->name, "output") == 0 || option->set == option_range)
        return;
    printf("    ");
    print_keyword(option->name);
    printf(": %s | None\n", type_of(option));
}

static void print_row(const struct option_spec *option)
{
    printf("    \"");
    print_keyword(option->name);
    printf("\": Option(\"%s\", ", type_of(option));
    print_string(option->argument ?: "");
    printf(", ");
    print_string(option->help);
    printf("),\n");
}

static bool is_keyword(const struct job_type *type, const struct option_spec *option)
{
    /* A job's own row overrides a shared one of the same name. */
    if (!option->name || !option->help || option != job_type_option(type, option->name))
        return false;
    return type == &cat_job ? name_is_among(read_keywords, option->name)
                            : !name_is_among(command_only, option->name);
}

static void print_each(const struct job_type *type, void (*print)(const struct option_spec *))
{
    for (enum job_table table = 0; table < JOB_TABLES; table++)
        FOR_EACH_OPTION (option, job_type_table(type, table))
            if (is_keyword(type, option))
                print(option);
}

int main(void)
{
    puts("\"\"\"Each job's keywords. Printed from faro's tables of options; do not edit.\"\"\"\n\n"
         "from ._progress import ProgressOptions\n"
         "from ._values import Columns, Count, Flag, FlagOrText, Joined, Option, Repeated, Size, "
         "Value\n\n"
         "OPTIONS: dict[str, dict[str, Option]] = {}");
    for (size_t i = 0; job_types[i]; i++) {
        const struct job_type *type = job_types[i];
        const char *name = type->name;
        printf("\n\nclass %c%sOptions(ProgressOptions, total=False):\n", toupper(*name), name + 1);
        print_each(type, print_hint);
        printf("\n\nOPTIONS[\"%s\"] = {\n", name);
        print_each(type, print_row);
        puts("}");
    }
    return fflush(stdout) || ferror(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
