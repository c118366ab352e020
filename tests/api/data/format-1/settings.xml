<?xml version="1.0" encoding="UTF-8"?>
<settings version="1">
    <device identity="vulkan/radv/0000:03:00.0" name="AMD Radeon RX 7600 &amp; more"/>
    <experimental enabled="true"/>
    <memory provider="ledger"/>
</settings>
