/* The numbers that Parquet's specification gives to things, in a file's Thrift structures. */
#ifndef FORMAT_PARQUET_CONSTANTS_H
#define FORMAT_PARQUET_CONSTANTS_H

#define PARQUET_MAGIC "PAR1"
#define PARQUET_MAGIC_BYTES 4

enum physical_type {
    PHYSICAL_BOOLEAN,
    PHYSICAL_INT32,
    PHYSICAL_INT64,
    PHYSICAL_INT96,
    PHYSICAL_FLOAT,
    PHYSICAL_DOUBLE,
    PHYSICAL_BYTE_ARRAY,
    PHYSICAL_FIXED_BYTES,
};

/* The members of the union LogicalType. 9 is kept free there for intervals. */
enum logical_kind {
    LOGICAL_NONE,
    LOGICAL_STRING,
    LOGICAL_MAP,
    LOGICAL_LIST,
    LOGICAL_ENUM,
    LOGICAL_DECIMAL,
    LOGICAL_DATE,
    LOGICAL_TIME,
    LOGICAL_TIMESTAMP,
    LOGICAL_INTERVAL,
    LOGICAL_INTEGER,
    LOGICAL_NULL,
    LOGICAL_JSON,
    LOGICAL_BSON,
    LOGICAL_UUID,
    LOGICAL_FLOAT16,
    LOGICAL_VARIANT,
    LOGICAL_GEOMETRY,
    LOGICAL_GEOGRAPHY,
};

enum page_type {
    PAGE_DATA,
    PAGE_INDEX,
    PAGE_DICTIONARY,
    PAGE_DATA_V2,
};

enum page_encoding {
    ENCODING_PLAIN = 0,
    ENCODING_PLAIN_DICTIONARY = 2,
    ENCODING_RLE,
    ENCODING_BIT_PACKED,
    ENCODING_DELTA_BINARY_PACKED,
    ENCODING_DELTA_LENGTH_BYTE_ARRAY,
    ENCODING_DELTA_BYTE_ARRAY,
    ENCODING_RLE_DICTIONARY,
    ENCODING_BYTE_STREAM_SPLIT,
};

/* Of Thrift's compact protocol. A field that is a boolean has its value as its type. */
enum thrift_type {
    THRIFT_STOP,
    THRIFT_TRUE,
    THRIFT_FALSE,
    THRIFT_I8,
    THRIFT_I16,
    THRIFT_I32,
    THRIFT_I64,
    THRIFT_DOUBLE,
    THRIFT_BINARY,
    THRIFT_LIST,
    THRIFT_SET,
    THRIFT_MAP,
    THRIFT_STRUCT,
    THRIFT_UUID,
};

#endif
