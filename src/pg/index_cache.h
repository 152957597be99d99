// What a backend remembers about an index between statements.
#pragma once

#include <memory>
#include <unordered_map>

#include "pg/fence.h"

extern "C" {
#include "utils/inval.h"
}

namespace braid::pg {

// The backend's T for this index, default-constructed on first use and after each invalidation of the
// index. A scan that holds the pointer keeps its T alive. Writes to an index invalidate nothing, so
// compare what T holds with the metapage before trusting it.
template <class T>
std::shared_ptr<T> cached_for(Relation index) {
    static std::unordered_map<Oid, std::shared_ptr<T>> entries;
    static bool is_registered = false;
    if (!is_registered) {
        const RelcacheCallbackFunction forget = [](Datum, Oid relation) {
            if (OidIsValid(relation))
                entries.erase(relation);
            else
                entries.clear();
        };
        call(CacheRegisterRelcacheCallback, forget, Datum{0});
        is_registered = true;
    }
    std::shared_ptr<T>& entry = entries[RelationGetRelid(index)];
    if (!entry)
        entry = std::make_shared<T>();
    return entry;
}

}  // namespace braid::pg
