/* The partitions that other systems give a key. docs/records.md specifies them. */
#ifndef KEY_FOREIGN_HASH_H
#define KEY_FOREIGN_HASH_H

#include <stdio.h>

#include "format/row_schema.h"

#define KEY_HASH_CHOICES "xxh3|spark|kafka|hadoop"

/* In the order of those words. */
enum key_hash {
    HASH_XXH3,
    HASH_SPARK,
    HASH_KAFKA,
    HASH_HADOOP,
};

/* Spark SQL's types, as far as they are hashed differently. */
enum spark_kind {
    SPARK_STRING, /* and binary */
    SPARK_BOOLEAN,
    SPARK_INT, /* and byte and short */
    SPARK_LONG,
    SPARK_FLOAT,
    SPARK_DOUBLE,
    SPARK_DATE,
    SPARK_TIMESTAMP,
    SPARK_DECIMAL,
};

struct spark_type {
    enum spark_kind kind;
    uint8_t precision, scale; /* of a decimal */
};

#define SPARK_SEED 42

/* Takes the first type off a list such as "int,decimal(9,2),string", with the comma after it. */
faro_status spark_type_take(const char **list, struct spark_type *type);
/* The type that Spark reads a leaf of a typed row as. False if that is not certain. */
bool spark_type_of_node(const struct row_node *node, struct spark_type *type);
void spark_type_print(FILE *out, struct spark_type type);

/*
 * Updates *hash with a value that is not null, given as text. A date or a timestamp is given as its
 * seconds. False if the type has no such value.
 */
bool spark_hash(struct spark_type type, struct bytes text, uint32_t *hash);

/* Spark's hash is signed, and its remainder never is. */
static inline uint32_t spark_partition(uint32_t hash, uint32_t partitions)
{
    int32_t rest = (int32_t)hash % (int32_t)partitions;
    return rest < 0 ? rest + partitions : (uint32_t)rest;
}

/* Both leave out the sign bit. A key's partition is the remainder. */
uint32_t kafka_hash(struct bytes key);
uint32_t hadoop_hash(struct bytes key);

#endif
