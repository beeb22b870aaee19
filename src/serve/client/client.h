/*
 * Reads a dataset from `faro serve`, through the same reader as a local one.
 *
 *     open; prepare; reader_open(client_dataset()) ... reader_close; close
 *
 * The server only sends byte ranges of files. Listing, checking, decoding and merging are the
 * reader's, so the output equals that of a local read, and the checksums also cover the network.
 * The channel reopens a lost connection without the reader noticing.
 */
#ifndef SERVE_CLIENT_CLIENT_H
#define SERVE_CLIENT_CLIENT_H

#include "dataset/reader.h"
#include "serve/client/channel.h"

struct client;

/* Connects, and reads the manifest. The target's strings must outlast the client. */
faro_status client_open(struct job *job, const struct client_target *target,
                        struct client **client);
/* Takes NULL. */
void client_close(struct client *client);

const struct dataset *client_dataset(const struct client *client);
/* Sets up read-ahead for the one reader, with memory that it takes out of the reader's. */
faro_status client_prepare(struct client *client, struct reader_options *reading);

#endif
