#include "core/quantize/product.h"

#include "simd_targets.h"

#include "core/error.h"
#include "random_rows.h"

namespace braid::test {
namespace {

std::vector<float> round_trip(const ProductQuantizer& quantizer, std::span<const float> row,
                              const float* direction = nullptr, float weight = 0) {
    std::vector<uint8_t> code(quantizer.code_bytes());
    std::vector<float> decoded(row.size());
    quantizer.encode(row.data(), code.data(), direction, weight);
    quantizer.decode(code.data(), decoded.data());
    return decoded;
}

// The best quantizers of a normal variable with 2 bits a dimension lose 9 to 12% of its variance.
TEST(ProductQuantizer, ComesNearTheKnownDistortion) {
    const Matrix rows = normal_rows(3000, 8, 1);
    for (const ProductShape shape : {ProductShape{8, 4, 4}, ProductShape{8, 2, 8}}) {
        const auto quantizer = ProductQuantizer::train(rows, shape, 10);
        for_each_simd_target([&] {
            double loss = 0;
            for (size_t row = 0; row < 500; ++row)
                loss += plain_squared_l2(rows[row], round_trip(quantizer, rows[row]));
            EXPECT_LT(loss / (500 * 8), 0.125);
        });
    }
}

TEST(ProductQuantizer, TablesGiveTheProductWithTheDecodedVector) {
    const Matrix rows = normal_rows(40, 23, 1);
    for_each_simd_target([&] {
        for (const ProductShape shape : {ProductShape{23, 7, 8}, {23, 23, 8}, {23, 1, 8}}) {
            const auto trained = ProductQuantizer::train(rows, shape, 10);
            const ProductQuantizer quantizer(shape, {trained.codebook().begin(), trained.codebook().end()});
            std::vector<float> table(quantizer.table_size());
            std::vector<uint8_t> code(quantizer.code_bytes());
            quantizer.fill_table(rows[0].data(), table.data());
            quantizer.encode(rows[1].data(), code.data());
            EXPECT_NEAR(quantizer.inner_product(table.data(), code.data()),
                        plain_product(rows[0], round_trip(trained, rows[1])), 1e-4);
        }
    });
}

TEST(ProductQuantizer, GroupScanMatchesTheFloatTable) {
    for (const uint32_t subvectors : {1, 7, 150, 701}) {
        const Matrix rows = normal_rows(2 * simd::kGroupRows, 2 * subvectors, subvectors);
        const auto quantizer = ProductQuantizer::train(rows, {2 * subvectors, subvectors, 4}, 1);
        const size_t bytes = quantizer.code_bytes();
        std::vector<uint8_t> groups(rows.rows() * bytes + simd::kGroupOverread, 0xFF);
        std::vector<uint8_t> code(bytes);
        for (size_t row = 0; row < rows.rows(); ++row) {
            quantizer.encode(rows[row].data(), code.data());
            for (size_t b = 0; b < bytes; ++b)
                groups[(row / simd::kGroupRows * bytes + b) * simd::kGroupRows + row % simd::kGroupRows] =
                    code[b];
        }
        for_each_simd_target([&] {
            constexpr float kFactor = 3;
            std::vector<uint8_t> table(simd::byte_table_size(bytes));
            std::vector<float> sums(rows.rows());
            simd::fill_byte_table(quantizer.kernel_view(), rows[0].data(), kFactor, table.data());
            simd::scan_groups(table.data(), bytes, groups.data(), 2, 0, sums.data());
            for (size_t row = 0; row < rows.rows(); ++row) {
                const double exact = plain_product(rows[0], round_trip(quantizer, rows[row]));
                ASSERT_NEAR(sums[row] - simd::kByteTableZero * subvectors, kFactor * exact,
                            1.2 * std::sqrt(subvectors));
            }
        });
    }
}

TEST(ProductQuantizer, AnisotropicLossShrinksTheParallelError) {
    Matrix rows = normal_rows(500, 32, 1);
    for (size_t row = 0; row < rows.rows(); ++row) {
        const auto norm = static_cast<float>(std::sqrt(plain_product(rows[row], rows[row])));
        for (float& value : rows[row])
            value /= norm;
    }
    const auto parallel_loss = [&](float weight) {
        const auto quantizer = ProductQuantizer::train(rows, {32, 16, 4}, 10);
        double loss = 0;
        for (size_t row = 0; row < rows.rows(); ++row) {
            const auto decoded = round_trip(quantizer, rows[row], rows[row].data(), weight);
            loss += std::pow(1 - plain_product(rows[row], decoded), 2);
        }
        return loss;
    };
    for_each_simd_target([&] { EXPECT_LT(parallel_loss(8), parallel_loss(0) / 4); });
}

TEST(ProductQuantizer, RefusesACodebookOfTheWrongSize) {
    EXPECT_THROW(ProductQuantizer({8, 4, 4}, std::vector<float>(100)), Error);
}

}  // namespace
}  // namespace braid::test
