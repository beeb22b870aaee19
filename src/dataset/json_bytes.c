#include "dataset/json_bytes.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

json_t *json_of_bytes(struct bytes bytes)
{
    if (!bytes.size)
        return json_string("");
    json_t *value = NULL;
    errno = 0;
    if (!memchr(bytes.data, '\0', bytes.size))
        value = json_stringn((const char *)bytes.data, bytes.size);
    char *digits = value || errno == ENOMEM ? NULL : malloc(2 * bytes.size + 1);
    if (!digits)
        return value;
    for (size_t i = 0; i < bytes.size; i++)
        sprintf(digits + 2 * i, "%02x", bytes.data[i]);
    value = json_pack("{ss}", "hex", digits);
    free(digits);
    return value;
}

json_t *json_of_path(const char *path)
{
    return json_of_bytes(bytes_of_string(path));
}

faro_status bytes_of_json(struct record_buffer *buffer, const json_t *value, const char *what)
{
    const char *text = json_string_value(value);
    const char *digits = json_string_value(json_object_get(value, "hex"));
    size_t size = text ? strlen(text) : digits ? strlen(digits) / 2 : 0;
    if (!text && (!digits || digits[strspn(digits, HEX_DIGITS)] || digits[2 * size]))
        return fail(FARO_E_CORRUPT, "%s is missing, or is neither text nor hexadecimal", what);
    TRY(record_buffer_reserve(buffer, 1, 0, size + 1));
    uint8_t *bytes = buffer->values.data + buffer->value_bytes;
    for (size_t i = 0; i < size; i++)
        bytes[i] = text ? (uint8_t)text[i]
                        : strtoul((char[]){digits[2 * i], digits[2 * i + 1], '\0'}, NULL, 16);
    bytes[size] = '\0';
    record_buffer_commit(buffer, 0, size);
    return FARO_OK;
}
