/*
 * Prints faro/_options.py from the tables of options: each job's keywords, with their types and
 * their help. Runs during the build, and is not installed.
 */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "jobs/job.h"

static const char *const job_names[] = {"sort",   "shuf", "partition", "uniq",
                                        "reduce", "join", "mapreduce", "cat"};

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
    if (strcmp(option->name, "output") == 0) /* it decides the return type, so jobs name it */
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

/* The row that faro_job_set() would use: a job's own overrides a shared one. */
static const struct option_spec *first_named(const struct option_spec **tables, const char *name)
{
    for (size_t i = 0; i < JOB_TABLES; i++)
        for (const struct option_spec *option = tables[i]; option && option->set; option++)
            if (option->name && strcmp(option->name, name) == 0)
                return option;
    return NULL;
}

static void print_each(const struct job_type *type, void (*print)(const struct option_spec *))
{
    const struct option_spec *tables[JOB_TABLES];
    job_type_tables(type, tables);
    for (size_t i = 0; i < JOB_TABLES; i++)
        for (const struct option_spec *option = tables[i]; option && option->set; option++)
            if (option->name && option->help && option == first_named(tables, option->name))
                print(option);
}

int main(void)
{
    puts("\"\"\"Each job's keywords. Printed from faro's tables of options; do not edit.\"\"\"\n\n"
         "from ._progress import ProgressOptions\n"
         "from ._values import Columns, Count, Flag, FlagOrText, Joined, Option, Repeated, Size, "
         "Value\n\n"
         "OPTIONS: dict[str, dict[str, Option]] = {}");
    for (size_t i = 0; i < COUNT_OF(job_names); i++) {
        const char *name = job_names[i];
        const struct job_type *type = job_type_named(name);
        if (!type) {
            fprintf(stderr, "print-options: there is no job named %s\n", name);
            return EXIT_FAILURE;
        }
        printf("\n\nclass %c%sOptions(ProgressOptions, total=False):\n", toupper(*name), name + 1);
        print_each(type, print_hint);
        printf("\n\nOPTIONS[\"%s\"] = {\n", name);
        print_each(type, print_row);
        puts("}");
    }
    return fflush(stdout) || ferror(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
