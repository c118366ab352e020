<?xml version="1.0" encoding="UTF-8"?>
<!-- Every rule that matches a device applies, in order. docs/devices.md describes the attributes. -->
<catalog version="1">
  <!-- Targets: the vendor's nearest first, then the cards that differ from it. -->
  <rule vendor="NVIDIA" type="gpu" target="nvidia-ampere"/>
  <rule vendor="NVIDIA" name="H100|H200|H800|B100|B200" target="nvidia-hopper"/>
  <rule vendor="AMD" type="gpu" target="amd-rdna2"/>
  <rule vendor="AMD" type="gpu" name="gfx11|gfx12|navi3|navi4|phoenix|RX 7|RX 9|780M|890M" target="amd-rdna3"/>
  <rule vendor="AMD" type="gpu" name="gfx7|gfx8|gfx9|polaris|ellesmere|baffin|fiji|vega|raven|renoir|instinct"
        target="amd-gcn"/>
  <rule vendor="Intel" type="gpu" target="intel-xe"/>
  <rule api="vulkan" type="cpu" target="cpu-avx2"/>

  <!-- Known drivers. -->
  <rule api="opencl" driver="Portable Computing Language" type="cpu" since="3.0" tier="supported"/>
  <rule api="opencl" driver="NVIDIA CUDA" since="470" tier="supported"/>
  <rule api="opencl" driver="AMD Accelerated Parallel Processing" tier="supported"/>
  <rule api="opencl" driver="Intel(R) OpenCL" tier="supported"/>
  <rule api="vulkan" driver="NVIDIA" since="470" tier="supported"/>
  <rule api="vulkan" driver="radv|Intel open-source Mesa|llvmpipe" since="22.3" tier="supported"/>
  <rule api="opencl" driver="Clover" tier="unusable" reason="Mesa has discontinued Clover; use Rusticl or Vulkan"/>
  <rule api="opencl" driver="Oclgrind|FPGA Emulation" tier="experimental" reason="an emulator for debugging"/>

  <!-- Quirks. -->
  <rule api="vulkan" driver="llvmpipe" before="26.2" loop-iterations="65535"/>
  <rule api="vulkan" driver="AMD proprietary|AMD open-source" disable="matrix-units"
        reason="this driver claims matrix units on cards that have none"/>
  <rule vendor="NVIDIA" name="GTX 16|MX450|MX550| T400| T500| T550| T600| T1000| T1200| T2000" disable="matrix-units"
        reason="these cards only emulate matrix units"/>
  <rule api="vulkan" vendor="Intel" name="DG2|Arc(TM) A" disable="matrix-units"
        reason="Arc A-series cards are slower with them"/>
</catalog>
