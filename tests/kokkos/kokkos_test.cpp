#include "shoal/kokkos.hpp"

#include <array>
#include <complex>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "tests/support/fixture.hpp"

namespace shoal::test {
namespace {

using Host = Kokkos::HostSpace;
template <class Data, class Layout = Kokkos::LayoutRight>
using HostView = Kokkos::View<Data, Layout, Host>;

static_assert(std::is_convertible_v<HostView<double***>, View>);
static_assert(std::is_convertible_v<HostView<const double***>, ConstView>);
static_assert(!std::is_convertible_v<HostView<const double***>, View>);
static_assert(!std::is_convertible_v<Kokkos::DynRankView<const float, Host>, View>);
static_assert(!std::is_convertible_v<HostView<long double***>, ConstView>);

class KokkosLifetime : public testing::Environment {
  void SetUp() override { Kokkos::initialize(); }
  void TearDown() override { Kokkos::finalize(); }
};
[[maybe_unused]] const auto* const lifetime = testing::AddGlobalTestEnvironment(new KokkosLifetime);

Context host_context() { return context_for(Kokkos::DefaultHostExecutionSpace{}); }

/// Whether shoal finds each element of a 3-axis array at the address where Kokkos does.
template <class Array>
bool has_same_elements(const ConstView& seen, const Array& array) {
  using Value = std::remove_const_t<typename Array::value_type>;
  if (seen.shape() != Shape{array.extent(0), array.extent(1), array.extent(2)}) return false;
  for (int i = 0; i < seen.shape()[0]; ++i) {
    for (int j = 0; j < seen.shape()[1]; ++j) {
      for (int k = 0; k < seen.shape()[2]; ++k) {
        if (&seen.at<Value>({i, j, k}) != &array(i, j, k)) return false;
      }
    }
  }
  return true;
}

template <class Array>
bool goes_in_and_out(const Array& array) {
  return has_same_elements(array, array) &&
         has_same_elements(array, as_view<typename Array::value_type***, Host>(array));
}

TEST(KokkosViews, OfEveryLayoutGoInAndOutWithoutACopy) {
  const HostView<double***> right("right", 5, 3, 4);
  const HostView<float***, Kokkos::LayoutLeft> left("left", 5, 3, 4);
  const Kokkos::LayoutStride strides(5, 3, 3, 1, 4, 17);
  EXPECT_TRUE(goes_in_and_out(right));
  EXPECT_TRUE(goes_in_and_out(left));
  EXPECT_TRUE(goes_in_and_out(HostView<double***, Kokkos::LayoutStride>("strided", strides)));
  EXPECT_TRUE(goes_in_and_out(HostView<double* [3][4]>("fixed", 5)));
  EXPECT_TRUE(goes_in_and_out(HostView<const double***>(right)));
  EXPECT_TRUE(goes_in_and_out(HostView<Kokkos::complex<float>***>("complex", 2, 3, 3)));
  EXPECT_TRUE(goes_in_and_out(HostView<double***>("empty", 0, 3, 3)));
  EXPECT_TRUE(
      goes_in_and_out(Kokkos::View<double***, Host, Kokkos::MemoryTraits<Kokkos::Unmanaged>>(
          right.data(), 3, 2, 2)));
}

TEST(KokkosViews, MayBePaddedOrSubviews) {
  const auto padding = Kokkos::view_alloc("padded", Kokkos::AllowPadding);
  const HostView<double***, Kokkos::LayoutLeft> left(padding, 67, 3, 3);
  const HostView<double***> right(padding, 3, 3, 67);
  ASSERT_FALSE(left.span_is_contiguous());
  EXPECT_TRUE(goes_in_and_out(left));
  EXPECT_TRUE(goes_in_and_out(right));
  EXPECT_TRUE(goes_in_and_out(Kokkos::subview(left, std::pair(2, 9), Kokkos::ALL, Kokkos::ALL)));
  EXPECT_TRUE(
      goes_in_and_out(Kokkos::subview(right, Kokkos::ALL, std::pair(1, 3), std::pair(4, 6))));
  const HostView<double****> four("four", 4, 3, 2, 3);
  EXPECT_TRUE(goes_in_and_out(Kokkos::subview(four, Kokkos::ALL, Kokkos::ALL, 1, Kokkos::ALL)));
}

TEST(KokkosViews, HaveAnyRank) {
  const HostView<std::int32_t> scalar("scalar");
  as_view<std::int32_t, Host>(scalar)() = 7;
  EXPECT_EQ(scalar(), 7);
  const HostView<float********> eight("eight", 2, 1, 2, 1, 2, 1, 2, 3);
  EXPECT_TRUE(View(eight).layout() == Layout(Shape{2, 1, 2, 1, 2, 1, 2, 3}));
}

TEST(KokkosViews, MayHaveDynamicRank) {
  const Kokkos::DynRankView<double, Kokkos::LayoutRight, Host> right("right", 5, 3, 4);
  const Kokkos::DynRankView<float, Kokkos::LayoutLeft, Host> left("left", 5, 3, 4);
  EXPECT_TRUE(goes_in_and_out(right));
  EXPECT_TRUE(goes_in_and_out(left));
  EXPECT_TRUE(
      goes_in_and_out(Kokkos::subdynrankview(left, Kokkos::ALL, std::pair(1, 3), Kokkos::ALL)));
  EXPECT_EQ(View(Kokkos::DynRankView<double, Host>("matrix", 3, 2)).shape(), (Shape{3, 2}));
  EXPECT_EQ(View(Kokkos::DynRankView<double, Host>("scalar")).rank(), 0);
}

TEST(KokkosViews, AreOperandsAndStatusArrays) {
  using Complex = Kokkos::complex<double>;
  Context ctx = host_context();
  const HostView<Complex***, Kokkos::LayoutLeft> a("a", 9, 2, 2);
  const HostView<Complex***> x("x", 9, 2, 2);
  const HostView<int*> status("status", 9);
  for (int i = 0; i < 9; ++i) {
    a(i, 0, 1) = Complex(0, 2);
    a(i, 1, 0) = Complex(i == 4 ? 0 : 4, 0);
  }
  inverse(ctx, a, x, {.status = status});
  for (int i = 0; i < 9; ++i) EXPECT_EQ(status(i), i == 4 ? Status::singular : Status::ok);
  EXPECT_TRUE(x(8, 1, 0) == Complex(0, -0.5) && x(8, 0, 1) == Complex(0.25, 0));

  const Tensor product = matmul(ctx, x, a);
  const auto identity = as_view<const Complex* [2][2], Host>(product);
  EXPECT_TRUE(identity(8, 1, 1) == Complex(1, 0) && identity(8, 0, 1) == Complex(0, 0));
}

TEST(KokkosViews, StayAliveInATensor) {
  const HostView<double**> a("a", 2, 2);
  {
    const Tensor tensor(a);
    EXPECT_EQ(a.use_count(), 2);
    EXPECT_EQ(tensor.data_as<double>(), a.data());
  }
  EXPECT_EQ(a.use_count(), 1);
  EXPECT_FALSE(Tensor(HostView<const double**>(a)).writable());
}

TEST(AsView, RefusesWhatTheViewCannotDescribe) {
  std::array<double, 6> data{};
  const View tensor = view(data.data(), {2, 3});
  EXPECT_TRUE(
      refuses([&] { as_view<float**, Host>(tensor); },
              "shoal::as_view: the tensor is float64 (2, 3) on cpu, but the view holds float32"));
  EXPECT_TRUE(refuses([&] { as_view<double***, Host>(tensor); }, "the view has rank 3"));
  EXPECT_TRUE(refuses([&] { as_view<double* [2], Host>(tensor); }, "fixes axis 1 at 2"));
  EXPECT_TRUE(refuses([&] { as_view<double*, Host>(view(data.data(), {6}, Device::cuda())); },
                      "the view is on cpu"));
  EXPECT_TRUE(refuses([&] { as_view<double*, Host>(view(&data[5], {6}, {-1})); }, "negative"));
  EXPECT_TRUE(refuses([&] { as_view<double**, Host>(Tensor(ConstView(tensor))); }, "const memory"));
  void* const odd = reinterpret_cast<std::byte*>(data.data()) + 4;
  EXPECT_TRUE(refuses([&] { as_view<double*, Host>(View(odd, DType::float64, Layout(Shape{2}))); },
                      "multiple of 8"));
}

TEST(AsView, TakesZeroStrides) {
  std::array<double, 3> data{};
  const View repeated = view(data.data(), {4, 1, 3}, {0, -3, 1});
  EXPECT_TRUE(has_same_elements(repeated, as_view<double***, Host>(repeated)));
}

TEST(ContextFor, AHostSpaceGivesItsThreads) {
  const Context ctx = host_context();
  EXPECT_EQ(ctx.device(), Device::cpu());
  EXPECT_EQ(ctx.threads(), Kokkos::DefaultHostExecutionSpace{}.concurrency());
}

#ifdef KOKKOS_ENABLE_SERIAL
TEST(ContextFor, SerialMeansOneThread) { EXPECT_EQ(context_for(Kokkos::Serial{}).threads(), 1); }
#endif

}  // namespace
}  // namespace shoal::test
