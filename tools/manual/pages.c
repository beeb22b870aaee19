/* Man pages, in the macros of man(7). Installation fills in @DOCDIR@. */
#include <ctype.h>

#include "manual.h"

/* Prints text so that roff shows it as it is, and an example can be pasted into a shell. */
static void print_literal(const char *text)
{
    static const char *const escapes[UINT8_MAX + 1] = {
        ['-'] = "\\-",   ['\\'] = "\\e",  ['\''] = "\\(aq", ['"'] = "\\(dq",
        ['`'] = "\\(ga", ['~'] = "\\(ti", ['^'] = "\\(ha",
    };
    for (const char *at = text; *at; at++) {
        if (*at == '.' && (at == text || at[-1] == '\n'))
            fputs("\\&", stdout);
        if (escapes[(uint8_t)*at])
            fputs(escapes[(uint8_t)*at], stdout);
        else
            putchar(*at);
    }
}

static void print_in_font(char font, const char *prefix, const char *text)
{
    printf("\\f%c", font);
    print_literal(prefix);
    print_literal(text);
    fputs("\\fR", stdout);
}

static void print_opening(const struct command *command)
{
    bool whole = command == &overview;
    printf(".TH %s", whole ? "" : "FARO\\-");
    for (const char *at = command->name; *at; at++)
        putchar(toupper(*at));
    puts(" 1 \"\" \"faro " FARO_VERSION "\" \"User Commands\"\n.nr HY 0\n.nh\n.ad l");
    printf(".SH NAME\n%s%s \\- ", whole ? "" : "faro\\-", command->name);
    print_literal(command->summary);
    printf("\n.SH SYNOPSIS\n.B %s%s\n", whole ? "" : "faro ", command->name);
    print_literal(command->usage);
    puts("\n.SH DESCRIPTION");
    print_literal(command->description);
}

static void print_examples(const struct command *command)
{
    puts(".SH EXAMPLES\n.EX");
    print_literal(command->examples);
    puts(".EE");
}

static void print_option(const struct option_spec *option)
{
    puts(".TP");
    if (option->letter)
        print_in_font('B', "-", (char[]){option->letter, 0});
    if (option->letter && option->name)
        fputs(", ", stdout);
    if (option->name)
        print_in_font('B', "--", option->name);
    if (option_needs_argument(option))
        print_in_font('I', " ", option->argument);
    else if (option->argument)
        print_in_font('R', "[=", option->argument + 1);
    putchar('\n');
    print_literal(option->help);
    putchar('\n');
}

void print_command_page(const struct command *command)
{
    struct command_line line = {command};
    command_line_init(&line);

    print_opening(command);
    puts(".SH OPTIONS");
    const char *title = line.groups[0].title;
    for (struct option_row row = {0}; options_next_row(&line.parser, &row);) {
        if (!row.option->help)
            continue;
        if (title != line.groups[row.group].title) {
            title = line.groups[row.group].title;
            printf(".SS %s\n", title);
        }
        print_option(row.option);
    }
    print_examples(command);
    puts(".SH SEE ALSO\n.BR faro (1)\nfor sizes, the environment and the exit status.\n"
         ".PP\nThe full manual is in\n.IR @DOCDIR@ .");
}

static const char conventions[] =
    ".SH CONVENTIONS\n"
    "Files are operands, and \\fB\\-\\fR or none is standard input.\n"
    "A dataset is accepted wherever an input file is.\n"
    "Names that end in .gz, .bgz, .zst, .xz, .bz2 or .lz4 are read and written compressed.\n"
    "Results go to standard output unless \\fB\\-o\\fR is given;\n"
    "what it names appears whole or not at all.\n"
    "Text compares as bytes, as under LC_ALL=C, unless --locale is given.\n"
    ".PP\n"
    "Letters cluster, long names may be cut short, options and operands mix,\n"
    "and \\fB\\-\\-\\fR ends the options.\n"
    ".PP\n"
    "A \\fISIZE\\fR is a whole number with b, K, M, G, T, P or E for powers of 1024,\n"
    "or with % for a share of the memory allowed.\n"
    "A bare number is KiB for \\fB\\-S\\fR, and bytes elsewhere.\n"
    ".SH EXIT STATUS\n"
    ".TP\n0\nSuccess: every record arrived.\n"
    ".TP\n1\n\\fBfaro sort \\-c\\fR found disorder.\n"
    ".TP\n2\nTrouble. The message names the place, the cause and the remedy.\n"
    ".PP\nA closed pipe ends a command quietly, by SIGPIPE.\n"
    ".SH ENVIRONMENT\n"
    ".TP\n.B FARO_LOCAL_DIRS\n"
    "Scratch directories, separated by commas, for when no option names any.\n"
    ".TP\n.B TMPDIR\nThe scratch directory otherwise; without it, /tmp.\n";

void print_overview_page(void)
{
    print_opening(&overview);
    puts(".SH COMMANDS");
    for (size_t i = 0; commands[i]; i++) {
        printf(".TP\n.BR faro\\-%s (1)\n", commands[i]->name);
        print_literal(commands[i]->summary);
        putchar('\n');
    }
    fputs(conventions, stdout);
    print_examples(&overview);
    puts(".SH SEE ALSO\n.BR libfaro (3),\n.BR sort (1)\n"
         ".PP\nThe full manual is in\n.IR @DOCDIR@ .");
}
