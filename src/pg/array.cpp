#include "pg/array.h"

extern "C" {
#include "utils/array.h"
#include "utils/lsyscache.h"
}

namespace braid::pg {
namespace {

struct Storage {
    int16 length = 0;
    bool is_by_value = false;
    char alignment = 0;

    explicit Storage(Oid type) { get_typlenbyvalalign(type, &length, &is_by_value, &alignment); }
};

}  // namespace

std::vector<Datum> array_elements(Datum array, std::vector<int>* positions) {
    Datum* values = nullptr;
    bool* nulls = nullptr;
    int count = 0;
    call([&] {
        ArrayType* plain = DatumGetArrayTypeP(array);
        const Storage type(ARR_ELEMTYPE(plain));
        deconstruct_array(plain, ARR_ELEMTYPE(plain), type.length, type.is_by_value, type.alignment, &values,
                          &nulls, &count);
    });
    std::vector<Datum> elements;
    for (int i = 0; i < count; ++i) {
        if (nulls[i])
            continue;
        elements.push_back(values[i]);
        if (positions != nullptr)
            positions->push_back(i + 1);
    }
    return elements;
}

Datum make_array(Oid element_type, std::span<const Datum> elements) {
    return call([&] {
        const Storage type(element_type);
        return PointerGetDatum(construct_array(const_cast<Datum*>(elements.data()),
                                               static_cast<int>(elements.size()), element_type, type.length,
                                               type.is_by_value, type.alignment));
    });
}

}  // namespace braid::pg
