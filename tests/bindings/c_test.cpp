#include <gtest/gtest.h>
#include <malloc.h>

#include <array>
#include <cmath>
#include <cstring>
#include <deque>
#include <functional>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "bindings/c/tensors.hpp"
#include "shoal/catalogue.hpp"
#include "shoal/convert.hpp"
#include "tests/support/device.hpp"

namespace shoal::test {
namespace {

using c::ManagedTensor;
using OptionList = std::vector<shoal_option>;

/// The options that differ from the defaults. The result points into `options`.
OptionList to_c(const Op& op, const Options& options) {
  OptionList list;
  for (int i = 0; i < options.values.size(); ++i) {
    const OptionSpec& spec = op.options[i];
    const OptionValue& value = options.values[i];
    if (value == spec.default_value) continue;
    shoal_option& option = list.emplace_back();
    option.name = spec.name.data();
    if (const auto* integer = std::get_if<std::int64_t>(&value)) {
      option.number = static_cast<double>(*integer);
      if (!spec.choices.empty()) option.choice = spec.choices[*integer].data();
    } else if (const auto* integers = std::get_if<Shape>(&value)) {
      option.list = integers->begin();
      option.length = integers->size();
    } else if (const auto* flag = std::get_if<bool>(&value)) {
      option.number = *flag ? 1 : 0;
    } else {
      option.number = std::get<std::complex<double>>(value).real();
    }
  }
  list.emplace_back();
  return list;
}

OptionList number_option(const char* name, double number, double imaginary = 0) {
  return {{name, nullptr, number, imaginary, nullptr, 0}, {}};
}

class CApi : public testing::Test {
 protected:
  CApi() {
    shoal_context_options options{};
    options.device = c::to_dlpack(ctx.device());
    EXPECT_EQ(shoal_context_create(&handle, &options), SHOAL_SUCCESS) << shoal_last_error();
  }
  ~CApi() override { shoal_context_destroy(handle); }

  DLTensor* exported(const Tensor& tensor) {
    return &kept.emplace_back(c::to_dlpack(tensor))->dl_tensor;
  }

  Tensor on_device(const Shape& shape, const std::vector<double>& values,
                   DType dtype = DType::float64) {
    const Tensor tensor(ctx, dtype, shape);
    copy(ctx, cast(host, view(values.data(), shape), dtype), tensor);
    return tensor;
  }

  /// Through the C API, in row-major order.
  template <class T>
  std::vector<T> read(const DLTensor* tensor) {
    const Shape shape = std::span(tensor->shape, static_cast<std::size_t>(tensor->ndim));
    std::vector<T> values(shape.count() * tensor->dtype.bits / 8 / sizeof(T));
    const DLTensor to = shoal_tensor(values.data(), tensor->dtype, tensor->ndim, tensor->shape);
    EXPECT_EQ(shoal_copy(handle, tensor, &to), SHOAL_SUCCESS) << shoal_last_error();
    return values;
  }

  Context host;
  Context ctx{{.device = tested_device()}};
  shoal_context* handle = nullptr;
  std::deque<ManagedTensor> kept;
  // The second matrix is singular.
  DLTensor* a = exported(on_device({2, 2, 2}, {1, 2, 0, 4, /**/ 1, 2, 2, 4}));
  DLTensor* x = exported(on_device({2, 2, 2}, std::vector<double>(8, 7)));
  DLTensor* status = exported(on_device({2}, {7, 7}, DType::int32));
};

TEST_F(CApi, EveryCataloguedOpGivesTheBitsOfTheCppCall) {
  std::mt19937 random(1);
  int index = 0;
  for (const Op* op : catalogue()) {
    const char* const name = shoal_op_name(index++);
    ASSERT_EQ(name, op->name);
    SCOPED_TRACE(name);
    auto [shapes, options] = example_of(*op, 3, 4);
    std::vector<ConstView> views;
    std::vector<const DLTensor*> inputs;
    for (int i = 0; i < shapes.size(); ++i) {
      // Small enough for pivots, and with a diagonal that makes matrices positive definite.
      const auto own = own_dtypes(*op, i, options);
      std::vector<double> values(shapes[i].count());
      for (std::size_t k = 0; k < values.size(); ++k) {
        values[k] = (own.empty() && k % 16 % 5 == 0 ? 20.0 : 1.0) + static_cast<int>(random() % 4);
      }
      const Tensor input = on_device(shapes[i], values, (own.empty() ? op->dtypes : own).back());
      views.push_back(input);
      inputs.push_back(exported(input));
    }
    const OptionList list = to_c(*op, options);
    const Shape batch = describe(*op, views, options).batch;
    const DLTensor* codes = nullptr;
    if (op->reports_status) {
      options.status = c::view_of(ctx, name, "status", exported({ctx, DType::int32, batch}));
      codes = exported({ctx, DType::int32, batch});
    }
    const std::vector<Tensor> expected = shoal::apply(ctx, *op, views, options);

    const int count = static_cast<int>(expected.size());
    std::array<DLManagedTensor*, kMaxOperands> made{};
    ASSERT_EQ(shoal_allocate_outputs(handle, name, inputs.data(), shapes.size(), made.data(), count,
                                     list.data()),
              SHOAL_SUCCESS)
        << shoal_last_error();
    std::array<const DLTensor*, kMaxOperands> outputs{};
    for (int i = 0; i < count; ++i) outputs[i] = &kept.emplace_back(made[i])->dl_tensor;
    ASSERT_EQ(shoal_apply(handle, name, inputs.data(), shapes.size(), outputs.data(), count, codes,
                          list.data()),
              SHOAL_SUCCESS)
        << shoal_last_error();
    for (int i = 0; i < count; ++i) {
      EXPECT_EQ(read<char>(outputs[i]), read<char>(exported(expected[i])));
    }
    if (codes != nullptr) {
      EXPECT_EQ(read<int>(codes), read<int>(exported(Tensor(*options.status))));
    }
  }
  EXPECT_EQ(shoal_op_name(index), nullptr);
  EXPECT_EQ(shoal_op_name(-1), nullptr);
}

void expect_signature(const char* name, const std::string& operands, bool has_status) {
  const Op& op = find_op(name);
  std::string described;
  for (const std::span<const OperandSpec> specs : {op.inputs, op.outputs}) {
    for (const OperandSpec& spec : specs) {
      described += (&spec == specs.data() ? "(" : ", ") + std::string(spec.name);
    }
    described += ")";
  }
  EXPECT_EQ(operands, described) << name;
  EXPECT_EQ(has_status, op.reports_status) << name;
}

TEST(NamedOps, AreAsTheCatalogueDescribesThem) {
#define SHOAL_OP(name, inputs, outputs) expect_signature(#name, #inputs #outputs, false);
#define SHOAL_SOLVER(name, inputs, outputs) expect_signature(#name, #inputs #outputs, true);
#include "shoal/named_ops.h"
}

TEST_F(CApi, AFailedMatrixGoesToTheStatusOrElseToTheResult) {
  EXPECT_EQ(shoal_inverse(handle, a, x, nullptr, nullptr), SHOAL_NUMERICAL_ERROR);
  EXPECT_NE(std::strstr(shoal_last_error(), "1 (singular)"), nullptr) << shoal_last_error();
  EXPECT_EQ(shoal_inverse(handle, a, x, status, nullptr), SHOAL_SUCCESS);
  EXPECT_EQ(shoal_synchronize(handle), SHOAL_SUCCESS);
  EXPECT_EQ(read<int>(status), (std::vector<int>{SHOAL_OK, SHOAL_SINGULAR}));
  std::vector<double> inverses = read<double>(x);
  EXPECT_TRUE(std::isnan(inverses[4]));
  inverses.resize(4);
  EXPECT_EQ(inverses, (std::vector{1.0, -0.5, 0.0, 0.25}));
}

TEST_F(CApi, HonoursStridesOffsetsAndOptions) {
  std::array<std::int64_t, 2> shape{2, 2};
  std::array<std::int64_t, 2> backwards{-2, 1};
  DLTensor first = *a;
  first.ndim = 2;
  first.shape = shape.data();
  first.strides = nullptr;
  DLTensor rows_swapped = first;
  rows_swapped.strides = backwards.data();
  rows_swapped.byte_offset = 2 * sizeof(double);
  const DLTensor* product = exported(on_device({2, 2}, {1, 1, 1, 1}));
  OptionList options = number_option("beta", 0.5);
  options.insert(options.begin(), {"transform_a", "transpose", 0, 0, nullptr, 0});
  EXPECT_EQ(shoal_matmul(handle, &first, &rows_swapped, product, options.data()), SHOAL_SUCCESS);
  EXPECT_EQ(read<double>(product), (std::vector{0.5, 4.5, 4.5, 16.5}));
}

TEST_F(CApi, FillsAndCounts) {
  ASSERT_EQ(shoal_fill(handle, status, -3), SHOAL_SUCCESS);
  EXPECT_EQ(read<std::int32_t>(status), (std::vector{-3, -3}));
  ASSERT_EQ(shoal_arange(handle, status, 5, -2), SHOAL_SUCCESS);
  EXPECT_EQ(read<std::int32_t>(status), (std::vector{5, 3}));
  ASSERT_EQ(shoal_linspace(handle, x, 0, 4, 0), SHOAL_SUCCESS);
  EXPECT_EQ(read<double>(x), (std::vector<double>{0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5}));
  EXPECT_EQ(shoal_fill(handle, status, 0.5), SHOAL_INVALID_ARGUMENT);
  EXPECT_EQ(shoal_arange(handle, nullptr, 0, 1), SHOAL_INVALID_ARGUMENT);
}

TEST_F(CApi, TakesBlocksOfMixedSizes) {
  const std::array<std::int64_t, 2> sizes{2, 1};
  const DLTensor* blocks = exported(on_device({5}, {1, 2, 0, 4, /**/ 8}));
  shoal_block_plan* plan = nullptr;
  const auto invert = [&] {
    return shoal_apply_blocks(handle, plan, "inverse", &blocks, 1, &blocks, 1, status, nullptr);
  };
  EXPECT_EQ(shoal_block_plan_create(&plan, handle, nullptr, 2, 0), SHOAL_INVALID_ARGUMENT);
  EXPECT_EQ(shoal_block_plan_create(&plan, handle, sizes.data(), -1, 0), SHOAL_INVALID_ARGUMENT);
  EXPECT_EQ(invert(), SHOAL_INVALID_ARGUMENT);
  ASSERT_EQ(shoal_block_plan_create(&plan, handle, sizes.data(), 2, 0), SHOAL_SUCCESS);
  EXPECT_EQ(invert(), SHOAL_SUCCESS) << shoal_last_error();
  EXPECT_EQ(read<double>(blocks), (std::vector{1.0, -0.5, 0.0, 0.25, 0.125}));
  shoal_block_plan_destroy(plan);
}

TEST_F(CApi, RunsInTheWorkspaceThatItAsksFor) {
  const DLTensor* large = exported(on_device({2, 40, 40}, std::vector<double>(3200, 1)));
  std::size_t bytes = 0;
  ASSERT_EQ(shoal_workspace_size(handle, "inverse", &large, 1, &large, 1, status, nullptr, &bytes),
            SHOAL_SUCCESS);
  const auto extent = static_cast<std::int64_t>(bytes);
  DLManagedTensor* memory = nullptr;
  ASSERT_EQ(shoal_allocate(handle, SHOAL_UINT8, 1, &extent, &memory), SHOAL_SUCCESS);
  kept.emplace_back(memory);
  EXPECT_EQ(shoal_set_workspace(handle, memory->dl_tensor.data, 1), SHOAL_SUCCESS);
  EXPECT_EQ(shoal_inverse(handle, large, large, status, nullptr), SHOAL_INVALID_ARGUMENT);
  EXPECT_EQ(shoal_set_workspace(handle, memory->dl_tensor.data, bytes), SHOAL_SUCCESS);
  EXPECT_EQ(shoal_inverse(handle, large, large, status, nullptr), SHOAL_SUCCESS);
  EXPECT_EQ(read<int>(status), std::vector<int>(2, SHOAL_SINGULAR));
}

TEST_F(CApi, RefusesMisuseWithoutWritingOrLeaking) {
  const auto check_all = [&] {
    const auto refused = [](shoal_result result, const char* cause) {
      EXPECT_EQ(result, SHOAL_INVALID_ARGUMENT) << cause;
      EXPECT_NE(std::strstr(shoal_last_error(), cause), nullptr) << shoal_last_error();
    };
    const auto apply = [&](const char* op, const DLTensor* const* inputs, int in, int out) {
      return shoal_apply(handle, op, inputs, in, &x, out, nullptr, nullptr);
    };
    refused(apply(nullptr, &a, 1, 1), "name is a null pointer");
    refused(apply("invert", &a, 1, 1), "no op 'invert'");
    refused(apply("inverse", nullptr, 1, 1), "list of inputs is a null pointer");
    for (const int count : {-1, 0, 2, 1000}) {
      refused(apply("inverse", &a, count, 1), "reads a and writes x, but got");
      refused(apply("inverse", &a, 1, count), "reads a and writes x, but got");
    }
    refused(shoal_inverse(nullptr, a, x, nullptr, nullptr), "context is a null pointer");
    refused(shoal_inverse(handle, nullptr, x, nullptr, nullptr), "a is a null pointer");
    refused(shoal_inverse(handle, a, nullptr, nullptr, nullptr), "x is a null pointer");
    refused(shoal_inverse(handle, a, x, x, nullptr), "status is float64");

    const auto with_input = [&](const std::function<void(DLTensor&)>& damage) {
      DLTensor input = *a;
      damage(input);
      return shoal_inverse(handle, &input, x, nullptr, nullptr);
    };
    refused(with_input([](DLTensor& t) { t.data = nullptr, t.byte_offset = 8; }), "null pointer");
    refused(with_input([](DLTensor& t) { t.shape = nullptr; }), "shape of a is a null pointer");
    refused(with_input([](DLTensor& t) { t.ndim = -1; }), "-1 axes");
    refused(with_input([](DLTensor& t) { t.ndim = 9; }), "9 axes");
    refused(with_input([](DLTensor& t) { t.dtype.bits = 16; }), "16 bits");
    refused(with_input([](DLTensor& t) { t.dtype.lanes = 2; }), "2 lanes");
    refused(with_input([](DLTensor& t) { t.byte_offset = 1; }), "not a multiple of 8");
    refused(with_input([](DLTensor& t) { t.device.device_type = kDLROCM; }), "device type 10");
    refused(with_input([](DLTensor& t) { t.device = {kDLCUDA, 77}; }), "a is on cuda:77");

    const auto with_option = [&](const char* name, double number, double imaginary = 0) {
      const OptionList options = number_option(name, number, imaginary);
      return std::string_view(name).starts_with("k") || std::string_view(name) == "axis"
                 ? shoal_sum(handle, a, x, options.data())
                 : shoal_matmul(handle, a, a, x, options.data());
    };
    refused(with_option("gamma", 1), "no option 'gamma'");
    refused(with_option("transform_a", 1), "must be one of none");
    refused(with_option("alpha", 1, 1), "must be real");
    refused(with_option("keepdims", 2), "true or false");
    for (const double axis : {0.5, 1e300, std::nan("")}) {
      refused(with_option("axis", axis), "list of integers");
    }
    const OptionList no_list{{"axis", nullptr, 0, 0, nullptr, 2}, {}};
    refused(shoal_sum(handle, a, x, no_list.data()), "needs a pointer");

    shoal_context* none = handle;
    refused(shoal_context_create(nullptr, nullptr), "null pointer");
    const shoal_context_options fastest{{}, nullptr, 0, 0, "fastest"};
    refused(shoal_context_create(&none, &fastest), "algorithm is 'fastest'");
    EXPECT_EQ(none, nullptr);
    shoal_context_destroy(none);
    DLManagedTensor* made = kept.front().get();
    refused(shoal_allocate_outputs(handle, "inverse", &status, 1, &made, 1, nullptr), "int32");
    EXPECT_EQ(made, nullptr);
    refused(shoal_allocate_outputs(handle, "inverse", &a, 1, nullptr, 1, nullptr), "null pointer");
    refused(shoal_allocate(handle, SHOAL_INT8, 1, nullptr, &made), "null pointer");
    refused(shoal_workspace_size(handle, "inverse", &a, 1, &x, 1, nullptr, nullptr, nullptr),
            "null pointer");
    refused(shoal_set_workspace(handle, nullptr, 8), "null pointer");
    refused(shoal_copy(handle, a, nullptr), "null pointer");
    refused(shoal_synchronize(nullptr), "null pointer");
  };
  constexpr int kRepeats = 200;
  for (int i = 0; i < 20 && !HasFailure(); ++i) check_all();  // Fills the allocator's caches.
  const std::size_t in_use = mallinfo2().uordblks;
  for (int i = 0; i < kRepeats && !HasFailure(); ++i) check_all();
  // The smallest block, lost once in each round, would be twice this.
  EXPECT_LT(mallinfo2().uordblks, in_use + 16 * kRepeats + 1);
  EXPECT_EQ(read<double>(x), std::vector<double>(8, 7));
}

TEST_F(CApi, ReportsAMissingGpuAndKeepsEachThreadsError) {
  shoal_context* none = nullptr;
  const shoal_context_options options{{kDLCUDA, 1000}, nullptr, 0, 0, nullptr};
  EXPECT_NE(shoal_context_create(&none, &options), SHOAL_SUCCESS);
  const std::string message = shoal_last_error();
  EXPECT_NE(message, "");
  std::thread([] {
    EXPECT_STREQ(shoal_last_error(), "");
    EXPECT_EQ(shoal_synchronize(nullptr), SHOAL_INVALID_ARGUMENT);
  }).join();
  EXPECT_EQ(shoal_last_error(), message);
}

TEST_F(CApi, QueuesWorkOnTheCallersStream) {
  if (!tests_cuda()) GTEST_SKIP() << "CPU contexts have no stream";
  Context caller({.device = ctx.device(), .own_stream = true});
  const shoal_context_options options{c::to_dlpack(ctx.device()), caller.stream(), 0, 0, "vendor"};
  shoal_context* guest = nullptr;
  ASSERT_EQ(shoal_context_create(&guest, &options), SHOAL_SUCCESS);
  EXPECT_EQ(shoal_add(guest, a, a, x, nullptr), SHOAL_SUCCESS);
  std::vector<double> sums(8);
  copy(caller, c::view_of(ctx, "", "", x), view(sums.data(), {2, 2, 2}));
  EXPECT_EQ(sums, (std::vector<double>{2, 4, 0, 8, 2, 4, 4, 8}));
  shoal_context_destroy(guest);
}

}  // namespace
}  // namespace shoal::test
