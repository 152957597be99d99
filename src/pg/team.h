// One piece of index-building work, run by the leader and the server's parallel workers alike.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "pg/row_visitor.h"

struct BufFile;
struct IndexInfo;

namespace braid::pg {

class Team;
struct TeamState;

// Workers find the work by name, so define each task at namespace scope.
class TeamTask {
public:
    TeamTask(const char* name, void (*work)(Team&)) noexcept;
    static const TeamTask& named(const char* name);

    const char* name() const { return name_; }
    void run(Team& team) const { work_(team); }

private:
    const char* name_;
    void (*work_)(Team&);
    const TeamTask* next_;
};

// A temporary file that one member writes and closes, and any member may then read.
class TeamFile {
public:
    explicit TeamFile(BufFile* file) : file_(file) {}
    TeamFile(TeamFile&& other) noexcept : file_(std::exchange(other.file_, nullptr)) {}
    TeamFile& operator=(TeamFile&&) = delete;
    // Closes a file that was only read. Writers call close(), which can fail.
    ~TeamFile();

    void write(std::span<const std::byte> bytes);
    // Returns how many bytes there were: fewer than asked only at the end.
    size_t read(std::span<std::byte> bytes);
    void seek(uint64_t offset);
    void close();

private:
    BufFile* file_;
};

// One member's view of the team. With no workers, the leader is a team of one.
class Team {
public:
    Team(TeamState& state, int member, Relation heap, Relation index, IndexInfo* info)
        : state_(state), member_(member), heap_(heap), index_(index), info_(info) {}

    int size() const;
    int member() const { return member_; }
    bool is_leader() const { return member_ == 0; }
    Relation heap() const { return heap_; }
    Relation index() const { return index_; }
    // This member's share of maintenance_work_mem, in bytes.
    size_t memory() const { return static_cast<size_t>(maintenance_work_mem) * 1024 / size(); }

    // The members' copy of what run_team was given. It may hold lock-free std::atomic fields.
    std::span<std::byte> shared_bytes() const;
    template <class T>
    T& shared() const {
        return *reinterpret_cast<T*>(shared_bytes().data());
    }

    // Returns when every member has called it. Cancellable.
    void wait_for_all();
    // Every member calls this; together they visit each of [0, count) once, and then wait for all.
    void share_out(size_t count, FunctionRef<void(size_t)> visit);
    // Every member calls this, at most once a team; together they visit each row that belongs in the
    // index once. What the callback allocates in the current memory context is freed after each row.
    void scan_table(TableRowCallback visit);

    TeamFile create_file(const std::string& name);
    TeamFile open_file(const std::string& name);
    void delete_file(const std::string& name);

    // A whole file at once.
    template <class T>
    void put(const std::string& name, const std::vector<T>& values) {
        const std::array<size_t, 1> size{values.size()};
        TeamFile file = create_file(name);
        file.write(std::as_bytes(std::span(size)));
        file.write(std::as_bytes(std::span(values)));
        file.close();
    }
    template <class T>
    std::vector<T> get(const std::string& name) {
        std::array<size_t, 1> size{};
        TeamFile file = open_file(name);
        file.read(std::as_writable_bytes(std::span(size)));
        std::vector<T> values(size[0]);
        file.read(std::as_writable_bytes(std::span(values)));
        return values;
    }

    // Every member calls this. Each is shown what all have given, in the order of the members.
    template <class T>
    void exchange(std::span<const T> given, FunctionRef<void(std::span<const T>)> take) {
        if (size() == 1) {
            take(given);
            return;
        }
        const auto name_of = [](int member) { return "exchange." + std::to_string(member); };
        put(name_of(member_), std::vector(given.begin(), given.end()));
        wait_for_all();
        for (int member = 0; member < size(); ++member)
            take(get<T>(name_of(member)));
        wait_for_all();
        delete_file(name_of(member_));
    }

private:
    TeamState& state_;
    int member_;
    Relation heap_;
    Relation index_;
    IndexInfo* info_;
};

// Runs the task in as many processes as the server allows for this build, and returns the number of table
// rows that they scanned. `shared` is copied in before and out after. It lives in /dev/shm, which may be
// small: keep it under a few megabytes, and pass bulk data through files or index pages. The team is no
// larger than gives each member `least_memory` bytes of maintenance_work_mem.
double run_team(const TeamTask& task, Relation heap, Relation index, IndexInfo* info,
                std::span<std::byte> shared, size_t least_memory = 0);

}  // namespace braid::pg
