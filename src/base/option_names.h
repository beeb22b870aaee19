/*
 * A message writes an option's name in braces, as {memory} or {format csv}. When the message is
 * formatted, that becomes the spelling of the front end in use, such as --memory. Only the format
 * string is searched for braces, so users' text stays as it is.
 */
#ifndef BASE_OPTION_NAMES_H
#define BASE_OPTION_NAMES_H

#define MESSAGE_BYTES 1024

enum option_style {
    OPTIONS_AS_FIELDS,   /* `memory_bytes`, for the library's structs */
    OPTIONS_AS_NAMES,    /* "memory", for faro_job_set() */
    OPTIONS_AS_FLAGS,    /* --memory */
    OPTIONS_AS_KEYWORDS, /* memory=, for Python */
};

/* The greater of the two applies. Workers inherit the style of the thread that starts them. */
extern enum option_style process_option_style;
extern _Thread_local enum option_style thread_option_style;

struct spelled_text {
    char text[MESSAGE_BYTES];
};

/* For a piece of a message that is passed as an argument. Format strings need no such call. */
struct spelled_text spell_options(const char *text);

#endif
