#pragma once

#include <string>
#include <utility>

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/registry.h>

namespace zipper::server {

// Writes current metric values into a registry that lives for one scrape.
class Sampler {
 public:
  explicit Sampler(prometheus::Registry& registry, prometheus::Labels labels = {})
      : registry_(registry), labels_(std::move(labels)) {}

  Sampler WithLabel(const char* name, const std::string& value) const {
    Sampler labeled = *this;
    labeled.labels_[name] = value;
    return labeled;
  }
  void AddGauge(const char* name, double value, const char* help) const {
    prometheus::BuildGauge().Name(name).Help(help).Register(registry_).Add(labels_).Set(value);
  }
  void AddCounter(const char* name, double value, const char* help) const {
    prometheus::BuildCounter().Name(name).Help(help).Register(registry_).Add(labels_).Increment(
        value);
  }

 private:
  prometheus::Registry& registry_;
  prometheus::Labels labels_;
};

}  // namespace zipper::server
