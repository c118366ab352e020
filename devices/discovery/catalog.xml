<?xml version="1.0" encoding="UTF-8"?>
<!-- Every rule that matches a device applies, in order. docs/devices.md describes the attributes. -->
<catalog version="1">
  <!-- Targets: the vendor's nearest first, then the cards that differ from it. -->
  <rule vendor="NVIDIA" type="gpu" target="nvidia-ampere"/>
  <rule vendor="NVIDIA" name="H100|H200|H800|B100|B200" target="nvidia-hopper"/>
  <rule vendor="NVIDIA" type="gpu" target="nvidia-kepler"
        name="GTX 6|GTX 760|GTX 770|GT 6|GT 740|GT 750|GK10|Tesla K10|GRID K|K600|K2000|K4000|K4200|K5000"
        except="K6000"/>
  <rule vendor="AMD" type="gpu" target="amd-rdna2"/>
  <rule vendor="AMD" type="gpu" name="gfx11|gfx12|navi3|navi4|RX 7|RX 9" target="amd-rdna3"/>
  <rule vendor="AMD" type="gpu" target="amd-rdna3"
        name="phoenix|strix|krackan|740M|760M|780M|840M|860M|880M|890M|8040S|8050S|8060S"/>
  <rule vendor="AMD" type="gpu" name="gfx6|gfx7|gfx8|gfx9|instinct" target="amd-gcn"/>
  <rule vendor="AMD" type="gpu" target="amd-gcn"
        name="tahiti|pitcairn|verde|oland|hainan|bonaire|hawaii|iceland|tonga|fiji|polaris|ellesmere|baffin|vega"/>
  <rule vendor="AMD" type="gpu" name="kaveri|kabini|mullins|carrizo|stoney|raven|renoir" target="amd-gcn"/>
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
  <rule api="vulkan" vendor="Intel" except="BMG|LNL|PTL|Arc(TM) B|130V|140V" disable="matrix-units"
        reason="before Xe2, Intel's GPUs emulate matrix units or are slower with them"/>
  <rule api="vulkan" driver="turnip" disable="subgroups" reason="this driver may crash on full subgroups"/>
</catalog>
