/* What all of a server's connections share. */
#ifndef SERVE_SERVICE_H
#define SERVE_SERVICE_H

#include "serve/file_cache.h"
#include "serve/registry.h"
#include "serve/shelf.h"

struct service {
    struct budget *budget;
    struct log log;
    struct roots roots;
    struct registry registry;
    struct shelf shelf;
    struct file_cache files;
    struct lane registrar; /* the one thread that changes the registry */
    struct lane chores;    /* for requests that touch several disks: removal and diagnosis */
};

#endif
